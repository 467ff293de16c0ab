// Package native is the backend that needs nothing installed: it confines this
// program itself with what the Linux kernel offers.
package native
