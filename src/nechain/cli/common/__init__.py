"""What commands share: options, input protection, printing, progress bars and workers."""
