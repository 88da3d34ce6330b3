"""The widgets that the board and the dialogs are made of."""
