"""The store of what happened: it records changes, and reads any past moment and any period back."""
