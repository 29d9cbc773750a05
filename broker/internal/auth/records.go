package auth

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// A Store keeps a record for each user. The core is one.
type Store interface {
	// UserRecords returns the records by id.
	UserRecords() map[uint64][]byte
	// SetUserRecords makes these the only ones, atomically, and returns when that is on
	// disk. Those that are stored already take no room, so a removal works on a full
	// store, as does a change that adds little to a user. With useReserve, so does any change
	// to a modest number of users.
	SetUserRecords(records [][]byte, useReserve bool) error
}

// A userRecord is complete in itself, so the loss of one costs no other.
type userRecord struct {
	storedUser
	DecoyKey []byte `json:"decoy_key"`
}

func (l *list) encode() [][]byte {
	records := make([][]byte, len(l.Users))
	for i, u := range l.Users {
		records[i], _ = json.Marshal(userRecord{u, l.DecoyKey}) // strings, bytes and integers always marshal
	}
	return records
}

func decodeRecord(data []byte) (r userRecord, err error) {
	if err = json.Unmarshal(data, &r); err == nil {
		err = (&list{r.DecoyKey, []storedUser{r.storedUser}}).validate()
	}
	if err != nil {
		return r, fmt.Errorf("malformed user: %w", err)
	}
	return r, nil
}

// decodeRecords takes the later of two records with one name. There are two only if a
// damaged store has lost the removal of the earlier.
func decodeRecords(records map[uint64][]byte) (*list, error) {
	l, seen := newList(), map[string]bool{}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(records))) {
		r, err := decodeRecord(records[id])
		if err != nil {
			return nil, fmt.Errorf("record %d: %w; run jpmq check on the data folder", id, err)
		}
		if !seen[r.Name] {
			seen[r.Name] = true
			l.Users, l.DecoyKey = append(l.Users, r.storedUser), r.DecoyKey
		}
	}
	return l, nil
}

// CheckRecord returns the name in a user's record, if the record is sound.
func CheckRecord(data []byte) (name string, err error) {
	r, err := decodeRecord(data)
	return r.Name, err
}

// ClosedDoor returns the record of an anonymous user with no rights. While that exists,
// a broker gives nothing to a client that has not logged in, whatever its flags.
func ClosedDoor() []byte {
	l := newList()
	l.Users = []storedUser{{Name: Anonymous, ID: Anonymous}}
	return l.encode()[0]
}
