package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/getdeck/deck/installer/internal/object"
)

// Cause is a class of refusal.
type Cause int

// The causes. All but Permanent can pass.
const (
	Permanent Cause = iota
	// Unavailable is a server that is down, overloaded or in a conflict.
	Unavailable
	UnknownKind
	// Missing is a namespace, role, account or class that doesn't exist yet, or is on its way out.
	Missing
	// WebhookDown is a failed call to an admission or conversion webhook.
	WebhookDown
	// Denied is a webhook's answer.
	Denied
)

// Refusal is why a write failed. Writes that fail for the same reason have equal refusals.
type Refusal struct {
	Cause Cause
	// Subject is the webhook's name, or the missing thing.
	Subject string
}

var (
	failedWebhook = regexp.MustCompile(`failed calling webhook "([^"]+)"|conversion webhook for`)
	denial        = regexp.MustCompile(`admission webhook "([^"]+)" denied`)
	missing       = regexp.MustCompile(`namespaces "[^"]+" not found|namespace \S+ because it is being terminated|serviceaccount "[^"]+" not found|` +
		`roles?(\.rbac\.authorization\.k8s\.io)? "[^"]+" not found|no PriorityClass with name \S+|RuntimeClass "[^"]+" not found|` +
		`\S+ is still being deleted|status unknown for quota|custom resource definition is terminating|No API token found|not yet ready to handle request`)
	// The server reports these with a 500, but they are the object's fault.
	malformed = regexp.MustCompile(`failed to create typed (patch|live) object|failed to convert new object|request is too large|larger than max`)
)

// Classify says what a failed write ran into.
func Classify(err error) Refusal {
	text := err.Error()
	var status apierrors.APIStatus
	answered := errors.As(err, &status)
	if m := denial.FindStringSubmatch(text); m != nil {
		return Refusal{Denied, m[1]}
	}
	if m := failedWebhook.FindStringSubmatch(text); m != nil {
		return Refusal{WebhookDown, m[1]}
	}
	switch {
	case missing.MatchString(text):
		return Refusal{Missing, missing.FindString(text)}
	case malformed.MatchString(text):
		return Refusal{}
	case IsNotServed(err), apierrors.IsNotFound(err):
		return Refusal{Cause: UnknownKind}
	case answered && status.Status().Code >= 500, apierrors.IsTooManyRequests(err), apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), isBroken(err):
		return Refusal{Cause: Unavailable}
	}
	return Refusal{}
}

// isBroken reports whether a request failed on the way, and not because the server refused it or isn't trusted.
func isBroken(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded) ||
		utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) || strings.Contains(err.Error(), "http2: ") || strings.Contains(err.Error(), "stream error")
}

// ImmutableFields returns the fields that a write wasn't allowed to change, if that was all that was wrong with it.
func ImmutableFields(err error) []string {
	var fields []string
	for _, cause := range causesOf(err) {
		if !immutable.MatchString(cause.Message) {
			return nil
		}
		fields = append(fields, cause.Field)
	}
	return fields
}

var immutable = regexp.MustCompile(`is immutable|may not change once set|cannot change roleRef|may not change fields other than`)

// RefusedFields returns the paths that the server has found fault with.
func RefusedFields(err error) (fields []string) {
	for _, cause := range causesOf(err) {
		fields = append(fields, cause.Field)
	}
	return fields
}

func causesOf(err error) []metav1.StatusCause {
	var status apierrors.APIStatus
	if !apierrors.IsInvalid(err) || !errors.As(err, &status) || status.Status().Details == nil {
		return nil
	}
	return status.Status().Details.Causes
}

var (
	// Server-side apply needs a key in each item of a list, and a live object that still fits its schema.
	onlyForApply = regexp.MustCompile(`duplicate entries for key|associative list|failed to create typed live object`)
	undeclared   = regexp.MustCompile(`(\S+): field not declared in schema`)
)

// NeedsPatch reports whether server-side apply has refused an object that a create or a patch may get through.
func NeedsPatch(err error) bool {
	return err != nil && (onlyForApply.MatchString(err.Error()) || apierrors.IsUnsupportedMediaType(err) || apierrors.IsMethodNotSupported(err))
}

// echo is the whole object, which the server quotes before it says why a patched one can't be decoded.
var echo = regexp.MustCompile(`^.*? is invalid: patch: Invalid value: "(?:[^"\\]|\\.)*": `)

func withoutEcho(err error) error {
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		refusal.ErrStatus.Message = echo.ReplaceAllString(refusal.ErrStatus.Message, "")
	}
	return err
}

// IsMalformed reports whether a write was refused for the form of its object, before any of its values was judged.
func IsMalformed(err error) bool { return err != nil && malformed.MatchString(err.Error()) }

// UnknownFields returns the fields for which server-side apply has refused an object, since its kind doesn't have them.
func UnknownFields(err error) (fields []string) {
	if err == nil {
		return nil
	}
	for _, match := range undeclared.FindAllStringSubmatch(err.Error(), -1) {
		fields = append(fields, strings.TrimPrefix(match[1], "."))
	}
	return fields
}

// BeingDeleted is the refusal of a write to an object that is on its way out, which the server would accept in vain.
func BeingDeleted(key object.Key) error { return fmt.Errorf("%s is still being deleted", key) }
