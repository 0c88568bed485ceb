"""What happens in the simulated ERP during a campaign."""
