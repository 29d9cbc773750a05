package broker

import (
	"fmt"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/internal/replica"
)

// Rights lists the names that a user may send to, receive from and define. In a
// pattern, * stands for any run of characters.
type Rights struct {
	Send    []string `json:"send,omitempty"`
	Receive []string `json:"receive,omitempty"`
	Define  []string `json:"define,omitempty"`
}

// A User is someone who may log in.
type User struct {
	Name        string     `json:"name"`
	HasPassword bool       `json:"has_password"`
	Rights      Rights     `json:"rights"`
	Limits      UserLimits `json:"limits,omitzero"`
}

// UserLimits bound what one user has open at a time. A zero leaves it to the broker's Limits.
type UserLimits struct {
	Connections int `json:"connections,omitempty"`
	Links       int `json:"links,omitempty"`
	Views       int `json:"views,omitempty"` // distinct SP/OF pairs
}

// AddUser adds a user to a data folder. If a broker runs on it, the change is in
// force when AddUser returns. With an empty password the user can log in only by client certificate.
func AddUser(dataDir, name, password string, rights Rights) error {
	return PutUser(dataDir, UserChange{Name: name, Password: password, Rights: rights})
}

// ReplaceUser is AddUser for a name that is taken.
func ReplaceUser(dataDir, name, password string, rights Rights) error {
	return PutUser(dataDir, UserChange{Name: name, Password: password, Rights: rights, Replace: true})
}

// RemoveUser removes a user, whose open connections are closed.
func RemoveUser(dataDir, name string) error {
	_, err := submitToFolder(dataDir, auth.Removal(name))
	return err
}

// Users lists the users of a data folder by name.
func Users(dataDir string) ([]User, error) {
	found, err := submitToFolder(dataDir, auth.Request{})
	users := make([]User, len(found))
	for i, u := range found {
		users[i] = User{u.Name, u.HasPassword, Rights(u.Rights), UserLimits(u.Limits)}
	}
	return users, err
}

// A UserChange describes a user for PutUser.
type UserChange struct {
	Name, Password string
	Rights         Rights
	Limits         *UserLimits // nil leaves them as they are
	Replace        bool        // the name may be taken
}

// PutUser is AddUser or ReplaceUser, and can set limits too.
func PutUser(dataDir string, u UserChange) error {
	action := auth.Add
	if u.Replace {
		action = auth.Replace
	}
	r, err := auth.NewRequest(action, u.Name, u.Password, auth.Rights(u.Rights), (*auth.Limits)(u.Limits))
	if err == nil {
		_, err = submitToFolder(dataDir, r)
	}
	return err
}

// submitToFolder is the only way to the users through a data folder.
func submitToFolder(dataDir string, r auth.Request) ([]auth.User, error) {
	if replica.IsMember(dataDir) {
		return nil, fmt.Errorf("%s belongs to a node of a cluster, whose users are the same on all nodes; use jpmq user with --http", dataDir)
	}
	return auth.Submit(dataDir, r)
}
