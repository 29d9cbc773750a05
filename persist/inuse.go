package persist

import "errors"

// InUse reports whether some process has the store in dir open at this moment.
func InUse(dir string) bool {
	lock, err := tryLock(dir)
	if err == nil {
		lock.Close()
	}
	return errors.Is(err, ErrLocked)
}
