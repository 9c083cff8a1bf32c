"""The one reader of users' tables, and the writer of ours."""
