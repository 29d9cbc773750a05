package inspect

import (
	"fmt"
	"io"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/auth"
)

// A usersVerdict is what the damage means for the users.
type usersVerdict struct {
	count   int
	fileErr error
	// inDoubt says that a user, or a change to one, may be lost.
	inDoubt bool
	// closeDoor says that a salvage adds an anonymous user with no rights. The lost
	// record may have been the last user, or the one that limited guests.
	closeDoor bool
}

func (inv *inventory) addUser(data []byte) error {
	name, err := auth.CheckRecord(data)
	if err == nil {
		inv.userNames = append(inv.userNames, name)
	}
	return err
}

func (p *plan) judgeUsers() {
	v := &p.users
	var hasFile bool
	if v.count, hasFile, v.fileErr = auth.CheckFile(p.dir); hasFile {
		return // it overrules the records
	}
	v.count = len(p.userNames)
	hadUsers := v.count > 0 || auth.EverHadUsers(p.dir)
	v.inDoubt = hadUsers && (p.unexplained || p.RemovalsLost)
	v.closeDoor = v.inDoubt && !slices.Contains(p.userNames, auth.Anonymous)
}

func (v usersVerdict) writeOutlook(w io.Writer) {
	if v.inDoubt {
		fmt.Fprintln(w, "Users, or changes to them, may be lost. After a salvage, and before you serve it, read: jpmq user list")
	}
	if v.closeDoor {
		fmt.Fprintln(w, `A salvage adds the user "anonymous" with no rights, so that the loss lets nobody in.`)
	}
}
