"""What fills the screen below the tabs: a table, a text, a chart or a form. `tabs` says which leads to which."""
