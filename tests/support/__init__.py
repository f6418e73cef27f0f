"""Rigs, stand-ins and judges that the tests share with the scripts in tools/."""
