package inventory

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const (
	// Secrets, since the hashes would let a reader guess at short secret values.
	secretType = "deck.getdeck.dev/inventory"
	// partSize leaves room within a Secret's 1 MiB.
	partSize = 900 << 10
)

// Store reads and writes inventories.
type Store struct{ core *coreclient.CoreV1Client }

// NewStore returns a store on a cluster.
func NewStore(config *rest.Config) (Store, error) {
	core, err := coreclient.NewForConfig(config)
	return Store{core}, err
}

// List returns every inventory that this user can see: those of all namespaces, or else those of the given ones.
func (s Store) List(ctx context.Context, namespaces []string) ([]*Inventory, error) {
	options := metav1.ListOptions{LabelSelector: Label}
	all, err := s.core.Secrets("").List(ctx, options)
	if apierrors.IsForbidden(err) {
		all = &corev1.SecretList{}
		err = nil
		for i, namespace := range namespaces {
			some, listErr := s.core.Secrets(namespace).List(ctx, options)
			if listErr == nil {
				all.Items = append(all.Items, some.Items...)
			} else if i == 0 || !apierrors.IsForbidden(listErr) {
				err = listErr
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("can't read the deck's inventory, which is kept in a Secret: %w", err)
	}
	var inventories []*Inventory
	for _, head := range all.Items {
		if head.Name != head.Labels[Label] {
			continue
		}
		inventory, err := decode(head, all.Items)
		if err != nil {
			return nil, fmt.Errorf("the inventory in Secret %s/%s %w", head.Namespace, head.Name, err)
		}
		inventories = append(inventories, inventory)
	}
	return inventories, nil
}

var errDamaged = errors.New("is damaged. Delete that Secret to go on: deck then takes the deck's objects for ones that it found, and never deletes them")

func decode(head corev1.Secret, secrets []corev1.Secret) (*Inventory, error) {
	if version, _ := strconv.Atoi(string(head.Data["formatVersion"])); version > format {
		return nil, fmt.Errorf("has format %d, and this deck reads up to %d. Upgrade deck", version, format)
	}
	packed := slices.Clone(head.Data["data"])
	for name := range strings.FieldsSeq(string(head.Data["parts"])) {
		at := slices.IndexFunc(secrets, func(s corev1.Secret) bool { return s.Namespace == head.Namespace && s.Name == name })
		if at < 0 {
			return nil, errDamaged
		}
		packed = append(packed, secrets[at].Data["data"]...)
	}
	var inventory Inventory
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil || json.NewDecoder(io.LimitReader(reader, 256<<20)).Decode(&inventory) != nil {
		return nil, errDamaged
	}
	inventory.Namespace = head.Namespace
	return &inventory, nil
}

// Save stores an inventory. One that is too large for a Secret goes into more, which the first names and which are
// written before it, so that a run that is killed leaves the old inventory or the new.
func (s Store) Save(ctx context.Context, inventory *Inventory) error {
	inventory.FormatVersion = format
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // fails only on an unknown level
	if err := errors.Join(json.NewEncoder(writer).Encode(inventory), writer.Close()); err != nil {
		return err
	}
	name, secrets := Name(inventory.Deck, inventory.Instance), s.core.Secrets(inventory.Namespace)
	put := func(secretName string, data map[string][]byte) error {
		data["formatVersion"] = []byte(strconv.Itoa(format))
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: secretName, Labels: map[string]string{Label: name}}, Type: secretType, Data: data}
		_, err := secrets.Update(ctx, secret, metav1.UpdateOptions{})
		if apierrors.IsNotFound(err) {
			_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
		}
		return err
	}
	chunks := slices.Collect(slices.Chunk(packed.Bytes(), partSize))
	var parts []string
	for _, chunk := range chunks[1:] {
		sum := sha256.Sum256(chunk)
		parts = append(parts, fmt.Sprintf("%s-%x", name, sum[:6]))
		if err := put(parts[len(parts)-1], map[string][]byte{"data": chunk}); err != nil {
			return err
		}
	}
	if err := put(name, map[string][]byte{"data": chunks[0], "parts": []byte(strings.Join(parts, " "))}); err != nil || len(parts) == 0 {
		return err
	}
	return s.deleteParts(ctx, inventory, append(parts, name))
}

func (s Store) deleteParts(ctx context.Context, inventory *Inventory, keep []string) error {
	options := metav1.ListOptions{LabelSelector: Label + "=" + Name(inventory.Deck, inventory.Instance)}
	if len(keep) > 0 {
		options.FieldSelector = "metadata.name!=" + strings.Join(keep, ",metadata.name!=")
	}
	return s.core.Secrets(inventory.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, options)
}

// Delete removes an inventory.
func (s Store) Delete(ctx context.Context, inventory *Inventory) error {
	err := s.core.Secrets(inventory.Namespace).Delete(ctx, Name(inventory.Deck, inventory.Instance), metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return s.deleteParts(ctx, inventory, nil)
}
