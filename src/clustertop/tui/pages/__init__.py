"""What fills the screen below the tabs: a table, a text or the fit form. `places` says which leads to which."""
