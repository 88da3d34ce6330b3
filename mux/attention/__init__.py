"""What needs the user next: the inbox, answers to dialogs, notifications and the recap."""
