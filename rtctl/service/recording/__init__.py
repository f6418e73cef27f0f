"""From ticks to files, and from files to assessed trials. Nothing here commands the rig."""
