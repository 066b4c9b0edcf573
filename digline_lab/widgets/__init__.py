"""Widgets for JupyterLab. Whatever they show, a plain call returns."""
