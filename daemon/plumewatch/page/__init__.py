"""The status page, its metrics, and the same views as a report of a replay."""
