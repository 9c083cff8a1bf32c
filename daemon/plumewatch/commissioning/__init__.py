"""Helps to set a site up: listens to the broker, drafts the site file and checks it live."""
