"""What users see. Views read plans and reports; they decide nothing."""
