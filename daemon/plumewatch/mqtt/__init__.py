"""The connection to a broker, shared by the daemon, the retrainer and the commissioning tools."""
