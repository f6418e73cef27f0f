"""Iterative learning control: what to change between trials, and when to change nothing."""
