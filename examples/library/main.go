// Library brings the deck in the current folder up from Go, reads an object of it, and takes it down again.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/getdeck/deck"
)

func main() {
	ctx := context.Background()
	env, err := deck.Get(ctx, deck.Options{Wait: true, LeaveKubeconfig: true, Info: func(message string) { log.Println(message) }})
	var text string
	if err == nil {
		text, err = greeting(ctx, env)
	}
	if err := errors.Join(err, env.Delete(ctx)); err != nil {
		log.Fatal(err)
	}
	fmt.Println("The sample says", text)
}

func greeting(ctx context.Context, env *deck.Environment) (string, error) {
	greetings := schema.GroupVersionResource{Group: "example.test", Version: "v1", Resource: "greetings"}
	sample, err := dynamic.NewForConfigOrDie(env.Config).Resource(greetings).Namespace(env.Namespace).Get(ctx, "sample", metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return fmt.Sprint(sample.Object["text"]), nil
}
