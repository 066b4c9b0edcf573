// What only the browser can do for the label form: keys, focus, and telling a double click.
// It presses the form's own buttons, so the form works without it.

function render({ el }) {
  const listening = new AbortController();
  // The element is put in the form only after this function has returned.
  const attach = () => {
    const form = el.closest(".dl-label-form");
    if (form) listen(form, listening.signal);
    else if (!listening.signal.aborted) setTimeout(attach, 50);
  };
  attach();
  return () => listening.abort();
}

function listen(form, signal) {
  form.tabIndex = 0;
  // Or else JupyterLab would take "1" to mean that the cell becomes a heading.
  form.dataset.lmSuppressShortcuts = "true";
  const press = (key) => form.querySelector(`button.dl-key-${CSS.escape(key)}`)?.click();

  const onClick = (event) => {
    if (!event.target.closest("button")) return;
    // The second half of a double click would land on the next output's button.
    if (event.detail > 1) event.stopPropagation();
    // The button is about to be replaced, and the keys must stay with the form.
    form.focus({ preventScroll: true });
  };

  const onKey = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const typing = event.target.matches("input");
    if (event.key === "Enter" && !event.target.matches("button")) {
      form.focus({ preventScroll: true }); // leaving a field sends its text, ahead of the click
      if (!event.repeat) press("enter");
    } else if (!typing && form.querySelector(`.dl-key-${CSS.escape(event.key.toLowerCase())}`)) {
      if (!event.repeat) press(event.key.toLowerCase());
    } else return;
    event.preventDefault();
    event.stopPropagation();
  };

  form.addEventListener("click", onClick, { capture: true, signal });
  form.addEventListener("keydown", onKey, { capture: true, signal });

  const newOutput = new MutationObserver(() => {
    if (document.activeElement === form) form.querySelector(".dl-number input")?.focus();
  });
  newOutput.observe(form, { childList: true, subtree: true });
  signal.addEventListener("abort", () => newOutput.disconnect());
}

export default { render };
