"""One watch for each area and surrogate: it frames the readings and minds the instruments."""
