"""Fingerprints: a digest over everything that can change a judge's verdict."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from digline_lab.errors import ArgumentError, listing

# Configuration key -> its name in the hashed material. Pipelines already stamp rows with the
# digest of exactly these eight, so their names and the JSON format must never change.
CORE_FIELDS = {
    "system_prompt": "system_prompt",
    "rubric_text": "rubric",
    "output_schema": "schema",
    "model": "model",
    "effort": "effort",
    "protocol": "protocol",
    "tie_policy": "tie_policy",
    "aggregation": "aggregation",
}
# These change verdicts too, and join the material only when set.
FURTHER_FIELDS = (
    *("temperature", "max_tokens", "user_template", "scale", "anchor", "criteria"),
    *("anchor_texts", "extra_body", "function"),
)
_SYNONYMS = {
    "rubric": "rubric_text",
    "schema": "output_schema",
    "max_completion_tokens": "max_tokens",
    "user_prompt": "user_template",
    "user_prompt_template": "user_template",
    "prompt_template": "user_template",
}
_SETTING_WORD = re.compile(r"[a-z_]{0,12}")
_SECRET_NAME = re.compile(r"key|token|secret|passw|auth|credential|signature", re.I)


def digest(parts: Mapping[str, Any]) -> str:
    """Return 12 hex digits of SHA-256 over the key-sorted JSON of `parts`."""
    try:
        text = json.dumps(dict(parts), sort_keys=True)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"A judge's configuration must be plain JSON: {error}.") from None
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def material(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parts of a configuration that its fingerprint covers."""
    if not isinstance(config, Mapping):
        raise ArgumentError(f"A configuration is a mapping, not {type(config).__name__}.")
    given = {_SYNONYMS[key]: value for key, value in config.items() if key in _SYNONYMS}
    given.update(config)
    missing = [key for key in CORE_FIELDS if key not in given and key != "tie_policy"]
    if missing:
        raise ArgumentError(
            f"The configuration lacks {listing(missing)}. Give each one, as None if the judge "
            "has no such setting; give the rubric's text, not its path."
        )
    parts = {name: given.get(key) for key, name in CORE_FIELDS.items()}
    return parts | {
        key: whole_numbers(given[key]) for key in FURTHER_FIELDS if given.get(key) is not None
    }


def without_secrets(parts: Mapping[str, Any]) -> dict[str, Any]:
    """Return a judge's parts with a digest in place of each text in ``extra_body``.

    Any of those could be a token. Short words, such as ``json_object``, stay.
    """
    if "extra_body" not in parts:
        return dict(parts)
    return {**parts, "extra_body": _hidden(parts["extra_body"], name="")}


def secrets_in(value: Any, name: str = "") -> list[str]:
    """Return the texts of an ``extra_body`` that could be tokens."""
    if isinstance(value, Mapping):
        return [text for key, part in value.items() for text in secrets_in(part, f"{name}.{key}")]
    if isinstance(value, list | tuple):
        return [text for part in value for text in secrets_in(part, name)]
    return [value] if _could_be_secret(value, name) else []


def _hidden(value: Any, name: str) -> Any:
    if isinstance(value, Mapping):
        return {key: _hidden(part, f"{name}.{key}") for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_hidden(part, name) for part in value]
    return f"hidden {digest({name: value})}" if _could_be_secret(value, name) else value


def _could_be_secret(value: Any, name: str) -> bool:
    if not isinstance(value, str) or re.fullmatch("hidden [0-9a-f]{12}", value):
        return False
    return not _SETTING_WORD.fullmatch(value) or bool(_SECRET_NAME.search(name))


def whole_numbers(value: Any) -> Any:
    """Spell 0.0 as 0 and (1.0, 5.0) as [1, 5]: the same setting must give the same digest."""
    if isinstance(value, list | tuple):
        return [whole_numbers(part) for part in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def fingerprint(config: Mapping[str, Any]) -> str:
    """Return a judge's fingerprint: 12 hex digits that move whenever its verdicts could.

    Parameters
    ----------
    config
        ``system_prompt``, ``rubric_text``, ``output_schema``, ``model``, ``effort``,
        ``protocol``, ``aggregation`` and optionally ``tie_policy``. ``temperature``,
        ``max_tokens``, ``user_template``, ``scale``, ``anchor`` and ``criteria`` count when
        set. Other keys, such as a name or a timeout, are ignored.

    Examples
    --------
    >>> config = dict(system_prompt="Grade it.", rubric_text="1 to 5.", output_schema=None,
    ...               model="m-2026-05-20", effort=None, protocol="pointwise", aggregation=None)
    >>> fingerprint(config) == fingerprint(config | {"temperature": 0.7})
    False
    """
    return digest(material(config))
