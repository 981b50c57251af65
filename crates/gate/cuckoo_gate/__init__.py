"""A deterministic performance regression gate for Cargo projects."""
