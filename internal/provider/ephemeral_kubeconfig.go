package provider

import (
	"context"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

func shortLivedDefaults() renewal.Defaults { return renewal.Defaults{Life: time.Hour} }

func shortLivedKubeconfig(env environment) computation[shortLivedModel, *shortLivedModel] {
	return computation[shortLivedModel, *shortLivedModel]{
		name: "kubeconfig", environment: env,
		description: "A kubeconfig with a short-lived credential, issued afresh in every plan and apply, for the kubernetes and helm providers." + identitiesDescription,
		attributes: func() attributes {
			return merge(kubeconfigAttributes(false), validityAttributes(shortLivedDefaults(), ""))
		},
	}
}

type shortLivedModel struct {
	kubeconfigFile
	validity
}

func (m *shortLivedModel) wanted(r *report) credential.Wanted {
	w := m.kubeconfigFile.wanted(m.ValidityPeriod, r)
	m.wantLife(&w, shortLivedDefaults(), r)
	if !r.HasError() {
		m.validateAsWritten(r)
	}
	return w
}

func (m *shortLivedModel) precheck(r *report) { m.wanted(r) }

func (m *shortLivedModel) compute(ctx context.Context, env environment, r *report) {
	w := m.wanted(r)
	if !r.HasError() {
		env.openKeys(ctx, &w, nil, r)
	}
	now := env.clock()
	if !r.HasError() {
		r.addDecision(credential.Decide(w, nil, now))
	}
	if r.HasError() {
		return
	}
	if material, err := credential.Issue(w, nil, now); r.checkBlamed(err) {
		m.publish(w, material, r)
		m.setSpan(material.Span)
	}
}
