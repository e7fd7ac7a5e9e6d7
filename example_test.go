package deck_test

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/getdeck/deck"
)

func ExampleGet() {
	ctx := context.Background()
	env, err := deck.Get(ctx, deck.Options{Location: "testdata/deck.yaml", Provider: "bare", Wait: true, Vars: map[string]string{"greeting": "hi"}})
	defer func() {
		// A Get that failed may have made the cluster, too.
		if err := env.Delete(context.WithoutCancel(ctx)); err != nil {
			fmt.Println(err)
		}
	}()
	if err != nil {
		fmt.Println(err)
		return
	}

	client := kubernetes.NewForConfigOrDie(env.Config)
	settings, err := client.CoreV1().ConfigMaps(env.Namespace).Get(ctx, "settings", metav1.GetOptions{})
	fmt.Println(settings.Data["greeting"], err)
	// Output: hi <nil>
}

func ExamplePlan() {
	planned, err := deck.Plan(context.Background(), deck.Options{Location: "testdata/deck.yaml"})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, source := range planned.Sources {
		fmt.Println(source.Name, "has a", source.Objects[0].Kind, "and depends on", source.DependsOn)
	}
	// Output:
	// settings has a ConfigMap and depends on []
	// account has a ServiceAccount and depends on [settings]
}

// Each call finds the environment by its options, so a later one may come from another program.
func Example_lifeCycle() {
	ctx := context.Background()
	options := deck.Options{Location: "testdata/deck.yaml", Instance: "pr-123", LeaveKubeconfig: true}
	if _, err := deck.Get(ctx, options); err != nil {
		fmt.Println(err)
	}

	env, err := deck.Status(ctx, options)
	fmt.Println(env.Sources[0].Name, env.Sources[0].State, err)

	change, err := deck.Remove(ctx, options)
	fmt.Println(change.Summary, err)

	change, err = deck.RemoveCluster(ctx, options)
	fmt.Println(change.Summary, err)
	// Output:
	// settings ready <nil>
	// Removed deck "shop". <nil>
	// Deleted cluster example-pr-123. <nil>
}
