"""What every layer uses: errors, wording, seeds, progress, parallel work and safe output."""
