"""How long memories stay, and where: `policy` holds the rules, `expiry` and `tiers` apply them."""
