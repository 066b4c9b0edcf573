"""The colours of every chart and report."""

INK = "#1f2933"
MUTED = "#59636e"
GREY = "#969ea8"
FAINT = "#e7eaee"
PAPER = "#ffffff"

# These differ in lightness as well as hue, and so survive greyscale and colour blindness.
BLUE = "#14508c"
PALE_BLUE = "#8fb4d9"
AMBER = "#eda93b"
ORANGE = "#d98200"
RED = "#b3362b"
GREEN = "#2f8f6b"
PURPLE = "#a3459b"
HUES = (BLUE, ORANGE, GREEN, PURPLE)  # of the lines of variants
