"""What single entries say: quotes, findings, outcomes, files and names."""
