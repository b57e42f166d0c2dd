"""Moving a pin as far as it safely can."""
