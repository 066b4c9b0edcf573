"""Charts drawn as native PowerPoint charts, whose data and error bars can be edited."""
