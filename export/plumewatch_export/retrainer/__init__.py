"""The upstream retrainer: samples in, signed models out."""
