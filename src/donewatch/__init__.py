"""Says whether a Claude Managed Agents session is truly done."""
