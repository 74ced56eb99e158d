"""The live terminal view, a textual application.

Its one `screen` has one of the `pages` inside the lines of `frame`. A page that is a table gets its lines from `rows`.
"""
