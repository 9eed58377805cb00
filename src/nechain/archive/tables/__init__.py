"""The table behind a history: its rows in their order, and every cell as it was given.

Each of the `pages` codes only what the history does not predict: how the `rows` differ from the
`expected_rows`, their `order`, and the `columns`' `cells`, with times in one of the `time_formats`.
"""
