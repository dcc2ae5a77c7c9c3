"""Alert presentation: icons, sounds and priorities."""
