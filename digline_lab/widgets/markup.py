"""The explorer's HTML. Whatever came from the data is escaped here."""

from __future__ import annotations

from html import escape

import pandas as pd

from digline_lab.analyses.judge_changes import JudgeChanges

_LONGEST_TEXT = 1500
_TINTS = {"+": "rgba(47, 143, 107, 0.22)", "-": "rgba(179, 54, 43, 0.22)"}
_BORDER = "1px solid var(--jp-border-color2, #ddd)"
STYLE = f"""<style>
.dl-explorer .widget-html-content {{ line-height: 1.45; min-width: 0; overflow-x: auto; }}
.dl-explorer .dl-tabs .lm-TabBar-tab {{ flex: 0 1 auto !important; padding: 0 14px !important; }}
.dl-explorer .dl-body {{ padding: 0; }}
.dl-explorer .dl-body table {{ margin-left: 0; }}
/* The chart's title says it already, except to a screen reader. */
.dl-explorer .dl-charted .digline-lab > p:first-child {{
  position: absolute; clip-path: inset(50%); }}
.dl-explorer .dl-message {{ margin: 8px 0; padding: 8px 12px;
  border-left: 4px solid var(--jp-warn-color1, orange); background: var(--jp-layout-color2); }}
.dl-explorer .dl-done {{ border-color: var(--jp-success-color1, green); }}
.dl-explorer .dl-code, .dl-explorer .dl-diff {{ font-family: var(--jp-code-font-family, monospace);
  white-space: pre-wrap; overflow-wrap: anywhere; margin: 6px 0; padding: 6px 10px;
  border: {_BORDER}; background: var(--jp-cell-editor-background); }}
.dl-explorer .dl-code {{ user-select: all; }}
.dl-explorer .dl-output {{ display: grid; grid-template-columns: 1fr 1fr; gap: 6px 20px;
  padding: 10px 0; border-top: {_BORDER}; white-space: pre-wrap; overflow-wrap: anywhere; }}
.dl-explorer .dl-output small {{ display: block; color: var(--jp-ui-font-color2); }}
</style>"""


def body(html: str, *, charted: bool) -> str:
    """Set HTML as a notebook sets a cell's output."""
    classes = "dl-body jp-RenderedHTMLCommon tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}{" dl-charted" * charted}">{html}</div>'


def code(line: str) -> str:
    return f'<div class="dl-code">{escape(line)}</div>' if line else ""


def message(text: str, *, done: bool = False) -> str:
    return f'<div class="dl-message{" dl-done" * done}" role="status">{escape(text)}</div>'


def changes(result: JudgeChanges) -> str:
    """What differs between two judges, with the changed lines of their prompts."""
    lines = "".join(
        f'<div style="background:{_TINTS.get(line[:1], "none")}">{escape(line)}</div>'
        for line in result.diff().splitlines()
    )
    return result._repr_html_() + (f'<div class="dl-diff">{lines}</div>' if lines else "")


def outputs(moved: pd.DataFrame, old: str, new: str) -> str:
    """Each output with its two scores, and the judges' reasons side by side."""
    if not len(moved):
        return message("The two judges gave each of these outputs the same score.")
    return "".join(
        f'<div class="dl-output"><b style="grid-column: 1 / 3">{escape(str(row["item_id"]))} '
        f"({escape(row['period'])})</b>"
        + _cell("Input", row["input"])
        + _cell("Output", row["output"])
        + _cell(f"{old} scored {row['old']:.4g}", row["old_reason"])
        + _cell(f"{new} scored {row['new']:.4g}", row["new_reason"])
        + "</div>"
        for row in moved.to_dict("records")
    )


def _cell(label: str, text: object) -> str:
    if pd.isna(text) is True:
        return f"<div><small>{escape(label)}</small><i>not recorded</i></div>"
    whole = str(text)
    shown = whole[:_LONGEST_TEXT] + "…" * (len(whole) > _LONGEST_TEXT)
    return f"<div><small>{escape(label)}</small>{escape(shown)}</div>"
