"""Reads the audit log: its entries, the turns that they make up, and the marks that people give those."""
