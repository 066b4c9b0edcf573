// A tab bar starts to listen when JupyterLab tells it that it is on the page. In a cell that was
// off screen when the page loaded, it is never told. So clicks are reported from here.

function render({ model, el }) {
  const onClick = (event) => {
    const tab = event.target.closest?.(".dl-tabs .lm-TabBar-tab");
    if (tab && tab.closest(".dl-explorer") === el.closest(".dl-explorer")) {
      model.send({ index: [...tab.parentElement.children].indexOf(tab) });
    }
  };
  document.addEventListener("click", onClick, true);
  return () => document.removeEventListener("click", onClick, true);
}

export default { render };
