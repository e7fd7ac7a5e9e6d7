package health

import "github.com/getdeck/deck/installer/internal/object"

// IsSilent reports whether no controller has written anything into an object's status, whichever rule judges it.
func IsSilent(o *object.Object) bool { return readStatus(o).isSilent() }
