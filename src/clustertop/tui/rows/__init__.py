"""Tables of any length: a RowIndex sorts and filters the rows, and a Grid draws the few that are on screen."""
