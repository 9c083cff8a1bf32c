"""The daemon: the loop that joins the broker, the core and the store."""
