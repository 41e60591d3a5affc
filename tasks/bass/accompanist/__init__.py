"""The default bassist: any song in any key, heard whole or as it is played."""
