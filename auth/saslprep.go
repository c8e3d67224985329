package auth

// SASLprep prepares a password.
func SASLprep(password string) string { return password }
