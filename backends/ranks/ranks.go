// Package ranks joins the processes that an MPI launcher has started. It is not a stable API.
package ranks

import "github.com/charrnn/charrnn/backends"

// Group is TEMPORARY: the code moves here once its callers have.
type Group = backends.Group

// Launched is TEMPORARY too.
var Launched = backends.Launched
