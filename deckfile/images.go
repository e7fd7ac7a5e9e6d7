package deckfile

import (
	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/imagename"
)

func (p *parser) images(deck *yaml.Node) (images []string) {
	for _, n := range p.list(deck, "images") {
		ref := p.scalar(n, "an entry of images")
		if n.Kind == yaml.ScalarNode && imagename.Full(ref) == "" {
			p.errorf(n, "%q isn't an image. Write a name in lower case and a tag, as in rabbitmq:4.1 or registry.example.com/shop:1.", ref)
		}
		images = append(images, ref)
	}
	return images
}
