"""What survives a restart: state, the outbox and history, in one SQLite file."""
