"""Statistics and HTML pages that several commands share.

`page.Page` is the page that every report is written on. `proportions` gives success rates with their
intervals. `distances` compares two sets of features, for `sim2real distance` and `sim2real gap`.
"""
