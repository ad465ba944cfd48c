"""Estimates the time of any AArch64 engine on one core of a Raspberry Pi."""
