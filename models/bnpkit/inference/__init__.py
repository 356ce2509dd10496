"""The one `fit`, the protocol that samplers follow, and what a fit returns."""
