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

// List returns every inventory that this user can see: those of all namespaces, or else those of the given ones,
// which makes it partial. One that can't be read has a Problem.
func (s Store) List(ctx context.Context, namespaces []string) (_ []*Inventory, partial bool, err error) {
	options := metav1.ListOptions{LabelSelector: Label}
	all, err := s.core.Secrets("").List(ctx, options)
	partial = apierrors.IsForbidden(err)
	if partial {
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
		return nil, partial, fmt.Errorf("can't read the deck's inventory, which is kept in a Secret: %w", err)
	}
	return decodeAll(all.Items), partial, nil
}

func decodeAll(secrets []corev1.Secret) (inventories []*Inventory) {
	for _, head := range secrets {
		if head.Name != head.Labels[Label] {
			continue
		}
		inventory, err := decode(head, secrets)
		if err != nil {
			inventory = &Inventory{Problem: fmt.Errorf("the inventory in Secret %s/%s %w", head.Namespace, head.Name, err)}
		}
		inventory.Namespace = head.Namespace
		inventory.secret = head.Name
		inventory.Stored = head.CreationTimestamp.Time
		inventory.revision = revision{version: head.ResourceVersion, digests: []digest{digestOf(&head)}}
		inventories = append(inventories, inventory)
	}
	return inventories
}

func decode(head corev1.Secret, secrets []corev1.Secret) (*Inventory, error) {
	if version, _ := strconv.Atoi(string(head.Data["formatVersion"])); version > format {
		return nil, fmt.Errorf("has format %d, and this deck reads up to %d. Upgrade deck", version, format)
	}
	damaged := fmt.Errorf("is damaged. To go on, run kubectl delete secret -n %s -l %s=%s and get that deck again. "+
		"deck then takes its objects for ones that it found, and never deletes them", head.Namespace, Label, head.Name)
	packed := slices.Clone(head.Data["data"])
	for name := range strings.FieldsSeq(string(head.Data["parts"])) {
		at := slices.IndexFunc(secrets, func(s corev1.Secret) bool { return s.Namespace == head.Namespace && s.Name == name })
		if at < 0 {
			return nil, damaged
		}
		packed = append(packed, secrets[at].Data["data"]...)
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, damaged
	}
	var inventory Inventory
	limited := io.LimitReader(reader, 256<<20)
	decodeErr := json.NewDecoder(limited).Decode(&inventory)
	_, checksumErr := io.Copy(io.Discard, limited)
	if decodeErr != nil || checksumErr != nil || Name(inventory.Deck, inventory.Instance) != head.Name {
		return nil, damaged
	}
	return &inventory, nil
}

// Save stores an inventory. One that is too large for a Secret goes into more, which the first names and which are
// written before it, so that a run that is killed leaves the old inventory or the new. It fails with ErrLost if
// another run has written the inventory since this one was read.
func (s Store) Save(ctx context.Context, inventory *Inventory) error {
	inventory.FormatVersion = format
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // fails only on an unknown level
	if err := errors.Join(json.NewEncoder(writer).Encode(inventory), writer.Close()); err != nil {
		return err
	}
	name, secrets := Name(inventory.Deck, inventory.Instance), s.core.Secrets(inventory.Namespace)
	secret := func(secretName string, data map[string][]byte) *corev1.Secret {
		data["formatVersion"] = []byte(strconv.Itoa(format))
		labels := InstanceLabels(inventory.Deck, inventory.Instance)
		labels[Label] = name
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: secretName, Labels: labels}, Type: secretType, Data: data}
	}
	chunks := slices.Collect(slices.Chunk(packed.Bytes(), partSize))
	var parts []string
	for _, chunk := range chunks[1:] {
		sum := sha256.Sum256(chunk)
		part := secret(fmt.Sprintf("%s-%x", name, sum[:6]), map[string][]byte{"data": chunk})
		parts = append(parts, part.Name)
		// A part is named after its content.
		if _, err := secrets.Create(ctx, part, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	head := secret(name, map[string][]byte{"data": chunks[0], "parts": []byte(strings.Join(parts, " "))})
	if err := inventory.revision.replace(ctx, secrets, head); err != nil || len(parts) == 0 {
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

// Delete removes an inventory. Like Save, it leaves another run's alone.
func (s Store) Delete(ctx context.Context, inventory *Inventory) error {
	err := inventory.revision.delete(ctx, s.core.Secrets(inventory.Namespace), Name(inventory.Deck, inventory.Instance))
	if err != nil {
		return err
	}
	return s.deleteParts(ctx, inventory, nil)
}
