// Package attendant is what a login to another machine runs. It starts and stops the sandboxes
// there, keeps their copies in step, and passes calls on to their guests. It stays outside
// those sandboxes and ends with the login, while they go on.
package attendant
