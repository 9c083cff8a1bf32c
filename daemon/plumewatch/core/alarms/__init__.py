"""The life of every alarm, after ISA-18.2."""
