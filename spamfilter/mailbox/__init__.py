"""Learning from a Maildir or an IMAP account, and moving its new spam to Junk.

`sorter` runs one round: `scanner` updates the `state` from a `backend`, `resolver` derives labels,
`training` passes them to the model, and new mail is classified. `session` repeats rounds.
"""
